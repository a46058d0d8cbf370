"""What makes runs quick and repeatable: the compiler, the garbage collector's settings and random numbers."""
