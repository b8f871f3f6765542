"""Pictures of text."""

from PIL import Image, ImageDraw, ImageFont


def render(text, size, font_size=30):
    picture = Image.new("RGB", size, "white")
    center, font = (size[0] / 2, size[1] / 2), ImageFont.load_default(font_size)
    ImageDraw.Draw(picture).multiline_text(center, text, "black", font, anchor="mm", spacing=font_size)
    return picture
