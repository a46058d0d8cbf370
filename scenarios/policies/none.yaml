description: Calls nothing. The baseline that other policies are compared with.
