"""A Matplotlib figure as one small, self-contained ``<img>``."""

import base64
import html
import io
from collections.abc import Callable

import matplotlib as mpl
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from attnlib import plots


def picture(draw: Callable[[Figure], None], alt: str) -> str:
    """Return the HTML of what `draw` puts on a figure. Pyplot never hears of it."""
    with mpl.rc_context():
        mpl.rcdefaults()
        plots.use_style()
        figure = Figure(figsize=(7.2, 3.1))
        draw(figure)
        canvas = FigureCanvasAgg(figure)
        pixels, size = canvas.print_to_buffer()  # type: ignore[no-untyped-call]
    # A palette makes the file a third of the size.
    image = Image.frombytes("RGBA", size, pixels).convert("RGB")
    file = io.BytesIO()
    image.quantize(128, Image.Quantize.MAXCOVERAGE).save(file, "png")
    return (
        f'<img src="data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"'
        f' alt="{html.escape(alt)}" style="max-width: 100%; height: auto">'
    )
