"""Figures made ready to lie inside a page."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from matplotlib.figure import Figure

from simstudy.render.plots.sheet import picture_bytes

_DOTS_PER_INCH, _CSS_PIXELS_PER_INCH = 150, 96


@dataclass(frozen=True)
class ReportImage:
    title: str
    png: str  # in base 64
    width: int  # in CSS pixels


@dataclass(frozen=True)
class Gallery:
    """The pictures that fit in some `room` of bytes, and the titles of the others."""

    pictures: Sequence[ReportImage] = ()
    left_out: Sequence[str] = ()

    @classmethod
    def of(cls, figures: Iterable[tuple[str, Figure]], room: int) -> Self:
        pictures, left_out = [], []
        for title, figure in figures:
            png = base64.b64encode(picture_bytes(figure, "png", _DOTS_PER_INCH)).decode()
            if len(png) > room:
                left_out.append(title)
            else:
                width = round(figure.get_figwidth() * _CSS_PIXELS_PER_INCH)
                pictures.append(ReportImage(title, png, width))
                room -= len(png)
        return cls(pictures, left_out)
