"""`python -m emotone.bot` is `emotone`."""

from emotone.bot._cli import main

if __name__ == "__main__":
    main()
