"""Reading the files that users write, and writing outputs so that nothing of theirs is lost."""
