"""A server's own words, made fit to stand inside one of our messages."""


def one_line(said: str) -> str:
    printable = "".join(each if each.isprintable() else " " for each in said[:300])
    return " ".join(printable.split()).rstrip(".")
