"""`python -m ingot`."""

from _ingot_command import main

if __name__ == "__main__":
    main()
