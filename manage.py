#!/usr/bin/env python
from lms_fer.cli import main

if __name__ == "__main__":
    main()
