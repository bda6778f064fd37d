"""Inspection of an untrusted JPEG, PNG or WebP file without decoding it.

A file of a few kilobytes can cost a decoder gigabytes or minutes through its metadata, its number
of chunks or its number of scans. So these are counted here, and only the pixel data is passed on.
"""

import dataclasses
import re
import struct

from lms_fer_ml import images
from lms_fer_ml.images import ImageError

MAX_SIDE = 65_535
# Decoding an animation allocates three more canvases than decoding a still image.
MAX_ANIMATED_PIXELS = 10_000_000
MAX_CHUNK_COUNT = 20_000
MAX_JPEG_SCANS = 32  # libjpeg's progressive files have 6 to 18
MAX_JPEG_TABLE_BYTES = 128 * 1024

JPEG_START = b"\xff\xd8"
JPEG_END = b"\xff\xd9"
# Any marker except the restart markers and the escaped 0xFF, which belong to a scan's data.
JPEG_MARKER_PATTERN = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
JPEG_SCAN_MARKER = 0xDA
JPEG_EXIF_MARKER = 0xE1
JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
# APP0 and APP14 are kept, because they define the color space.
JPEG_METADATA_MARKERS = {*range(0xE1, 0xEE), 0xEF, 0xFE}
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PNG_PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"}
WEBP_PIXEL_CHUNKS = {b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ANIM", b"ANMF"}
EXIF_PREFIX = b"Exif\0\0"
EXIF_ORIENTATION_TAG = 0x0112


@dataclasses.dataclass
class ImageStructure:
    format: str
    content: bytes = dataclasses.field(default=b"", repr=False)  # the file without its metadata
    width: int = 0
    height: int = 0
    orientation: int = 1  # as in EXIF
    scan_count: int = 0  # only a JPEG has scans

    @property
    def pixel_count(self) -> int:
        return self.width * self.height


class DamagedImageError(ImageError):
    def __init__(self, detail: str = "The image is cut off or damaged.") -> None:
        super().__init__("damaged_image", detail)


def detect_format(image_bytes: bytes) -> str | None:
    """Return the name in images.SNAPSHOT_FORMATS whose signature `image_bytes` has, or None."""
    if image_bytes.startswith(JPEG_START):
        return "JPEG"
    if image_bytes.startswith(PNG_SIGNATURE):
        return "PNG"
    return "WEBP" if image_bytes.startswith(b"RIFF") and image_bytes[8:12] == b"WEBP" else None


def inspect_image(image_bytes: bytes) -> ImageStructure:
    """Return the structure of `image_bytes`, or raise ImageError if it cannot be decoded safely."""
    images.validate_byte_count(len(image_bytes))
    image_format = detect_format(image_bytes)
    if image_format is None:
        detail = "This is not a JPEG, PNG or WebP image, or its start is cut off."
        raise ImageError("not_an_image", detail)
    inspect_file = {"JPEG": inspect_jpeg, "PNG": inspect_png, "WEBP": inspect_webp}[image_format]
    try:
        structure = inspect_file(image_bytes)
    except struct.error:
        raise DamagedImageError from None
    if not structure.pixel_count:
        raise DamagedImageError
    return structure


def set_size(
    structure: ImageStructure, width: int, height: int, max_pixels: int = images.MAX_PIXELS
) -> None:
    if structure.pixel_count:
        raise DamagedImageError("The image declares its size twice.")
    if width * height > max_pixels or max(width, height) > MAX_SIDE:
        raise ImageError(
            "too_many_pixels",
            f"The image is {width}×{height} pixels; the maximum is "
            f"{max_pixels // 10**6} megapixels, and {MAX_SIDE:,} pixels on a side.",
        )
    structure.width, structure.height = width, height


def build_count_error(item_name: str, max_count: int) -> ImageError:
    return DamagedImageError(f"The image has over {max_count:,} {item_name}. Save it again.")


def read_orientation(exif: bytes) -> int:
    """Return the orientation in the first directory of `exif`, or 1 if it has no valid one."""
    tiff = exif.removeprefix(EXIF_PREFIX)
    byte_order = "<" if tiff.startswith(b"II") else ">"
    try:
        (offset,) = struct.unpack_from(f"{byte_order}I", tiff, 4)
        (entry_count,) = struct.unpack_from(f"{byte_order}H", tiff, offset)
        for entry_offset in range(offset + 2, offset + 2 + 12 * entry_count, 12):
            tag, value_type = struct.unpack_from(f"{byte_order}HH", tiff, entry_offset)
            if tag == EXIF_ORIENTATION_TAG:
                value_format = "I" if value_type == 4 else "H"  # type 4 is LONG
                (value,) = struct.unpack_from(byte_order + value_format, tiff, entry_offset + 8)
                return value if 1 <= value <= 8 else 1
    except struct.error:
        pass
    return 1


def inspect_jpeg(data: bytes) -> ImageStructure:
    structure = ImageStructure("JPEG")
    parts = [JPEG_START]
    exif = b""
    table_byte_count = 0
    offset = len(JPEG_START)
    is_in_scan = False
    for _ in range(MAX_CHUNK_COUNT):
        match = JPEG_MARKER_PATTERN.search(data, offset)
        if match is None:
            raise DamagedImageError
        if is_in_scan:
            parts.append(data[offset : match.start()])
        if match[0] == JPEG_END:
            structure.content = b"".join([*parts, JPEG_END])
            structure.orientation = read_orientation(exif)
            return structure
        marker = match[0][1]
        offset = match.end() + struct.unpack_from(">H", data, match.end())[0]
        segment = data[match.start() : offset]
        is_in_scan = marker == JPEG_SCAN_MARKER
        structure.scan_count += is_in_scan
        if marker in JPEG_FRAME_MARKERS:
            height, width = struct.unpack_from(">HH", segment, 5)
            set_size(structure, width, height)
        if marker not in JPEG_METADATA_MARKERS:
            parts.append(segment)
            table_byte_count += len(segment)
        elif marker == JPEG_EXIF_MARKER and segment.startswith(EXIF_PREFIX, 4):
            exif = exif or segment[4:]
        if structure.scan_count > MAX_JPEG_SCANS:
            raise build_count_error("scans", MAX_JPEG_SCANS)
        if table_byte_count > MAX_JPEG_TABLE_BYTES:
            raise build_count_error("bytes of tables", MAX_JPEG_TABLE_BYTES)
    raise build_count_error("segments", MAX_CHUNK_COUNT)


def inspect_png(data: bytes) -> ImageStructure:
    structure = ImageStructure("PNG")
    parts = [PNG_SIGNATURE]
    exif = b""
    offset = len(PNG_SIGNATURE)
    for _ in range(MAX_CHUNK_COUNT):
        length, chunk_type = struct.unpack_from(">I4s", data, offset)
        chunk = data[offset : offset + 12 + length]  # with its length, type and checksum
        offset += 12 + length
        if offset > len(data):
            raise DamagedImageError
        if chunk_type in PNG_PIXEL_CHUNKS:
            parts.append(chunk)
        if chunk_type == b"IHDR":
            set_size(structure, *struct.unpack_from(">II", chunk, 8))
        elif chunk_type == b"eXIf":
            exif = chunk[8:-4]
        if chunk_type == b"IEND" or offset == len(data):
            structure.content = b"".join(parts)
            structure.orientation = read_orientation(exif)
            return structure
    raise build_count_error("chunks", MAX_CHUNK_COUNT)


def inspect_webp(data: bytes) -> ImageStructure:
    structure = ImageStructure("WEBP")
    parts = [b"WEBP"]
    exif = b""
    end_offset = 8 + struct.unpack_from("<I", data, 4)[0]
    if end_offset > len(data):
        raise DamagedImageError
    offset = 12
    for _ in range(MAX_CHUNK_COUNT):
        chunk_type, length = struct.unpack_from("<4sI", data, offset)
        chunk = data[offset : offset + 8 + length + length % 2]  # padded to an even length
        offset += len(chunk)
        if len(parts) == 1:
            set_webp_size(structure, chunk)
        if chunk_type in WEBP_PIXEL_CHUNKS:
            parts.append(chunk)
        elif chunk_type == b"EXIF":
            exif = chunk[8:]
        if offset >= end_offset:
            payload = b"".join(parts)
            structure.content = b"RIFF" + struct.pack("<I", len(payload)) + payload
            structure.orientation = read_orientation(exif)
            return structure
    raise build_count_error("chunks", MAX_CHUNK_COUNT)


def set_webp_size(structure: ImageStructure, first_chunk: bytes) -> None:
    match first_chunk[:4]:
        case b"VP8 ":
            width, height = struct.unpack_from("<HH", first_chunk, 14)
            set_size(structure, width & 0x3FFF, height & 0x3FFF)
        case b"VP8L":
            (size_bits,) = struct.unpack_from("<I", first_chunk, 9)
            set_size(structure, (size_bits & 0x3FFF) + 1, (size_bits >> 14 & 0x3FFF) + 1)
        case b"VP8X":
            flags, *size_fields = struct.unpack_from("<I3s3s", first_chunk, 8)
            width, height = (int.from_bytes(field, "little") + 1 for field in size_fields)
            is_animated = flags & 0x02
            max_pixels = MAX_ANIMATED_PIXELS if is_animated else images.MAX_PIXELS
            set_size(structure, width, height, max_pixels)
        case _:
            raise DamagedImageError
