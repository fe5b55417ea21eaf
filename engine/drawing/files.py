"""An image's file is whole or absent, and never takes the place of another."""

from io import BytesIO
from pathlib import Path
from typing import Any

from PIL import Image

from engine.errors import InputError
from skills.documents import write_new


def save_image(image: Image.Image, path: Path, format: str, **options: Any) -> None:
    content = BytesIO()
    image.save(content, format, **options)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        write_new(path, content.getvalue())
    except FileExistsError:
        raise InputError(
            f"{path} already exists, and is not overwritten. Choose another name."
        ) from None
