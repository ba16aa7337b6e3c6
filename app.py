"""`python app.py …` is `detector …`."""

from detector.cli import main

if __name__ == "__main__":
    main()
