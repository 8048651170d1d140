"""What a handout omits: hidden inputs, the seed, and all code that reads the solutions."""
