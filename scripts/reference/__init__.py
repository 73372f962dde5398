"""The generated parts of the manual, each made from the code that it describes."""
