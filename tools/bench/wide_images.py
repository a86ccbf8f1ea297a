"""The wide benchmark's image pipelines, on bytes."""

from registry import Array, Ops, Results, u8, wide

FRAMES = (16, 1080, 1920), (2, 1080, 1920), (1, 48, 70)
GREY_FRAMES = (32, 1080, 1920), (4, 1080, 1920), (1, 96, 70)


@wide(lambda n, h, w: [u8(n, h, w, 3)], *FRAMES)
def gaussian_blur_u8(ops: Ops, image: Array) -> Results:
    x = ops.cast(image, "int32")
    x = x[:, :, :-4] + 4 * x[:, :, 1:-3] + 6 * x[:, :, 2:-2] + 4 * x[:, :, 3:-1] + x[:, :, 4:]
    x = x[:, :-4] + 4 * x[:, 1:-3] + 6 * x[:, 2:-2] + 4 * x[:, 3:-1] + x[:, 4:]
    return ops.cast((x + 128) >> 8, "uint8")


@wide(lambda n, h, w: [u8(n, h, w)], *GREY_FRAMES, rounds=True)
def sobel_u8(ops: Ops, image: Array) -> Results:
    x = ops.pad(ops.to_f32(image), ((0, 0), (1, 1), (1, 1)))
    across, down = x[:, :, 2:] - x[:, :, :-2], x[:, 2:] - x[:, :-2]
    gx = across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]
    gy = down[:, :, :-2] + 2 * down[:, :, 1:-1] + down[:, :, 2:]
    return ops.cast(ops.clip(ops.sqrt(gx * gx + gy * gy) * 0.25, 0.0, 255.0), "uint8")


@wide(lambda n, h, w: [u8(n, 2 * h, 2 * w), u8(n, h, w, 2)], (16, 540, 960), (2, 540, 960), (1, 24, 35))
def nv12_to_rgb(ops: Ops, luma: Array, chroma: Array) -> Results:
    full = ops.repeat_each(ops.repeat_each(ops.cast(chroma, "int32") - 128, 2, 1), 2, 2)
    y, u, v = 298 * (ops.cast(luma, "int32") - 16) + 128, full[:, :, :, 0], full[:, :, :, 1]
    rgb = ops.stack([y + 409 * v, y - 100 * u - 208 * v, y + 516 * u], 3)
    return ops.cast(ops.clip(rgb >> 8, 0, 255), "uint8")


@wide(lambda n, h, w: [u8(n, h, w, 3)], (24, 1080, 1920), (4, 1080, 1920), (1, 48, 70))
def rgb_to_grey(ops: Ops, image: Array) -> Results:
    x = ops.cast(image, "int32")
    return ops.cast((77 * x[:, :, :, 0] + 150 * x[:, :, :, 1] + 29 * x[:, :, :, 2] + 128) >> 8, "uint8")


@wide(lambda n, h, w: [u8(n, h, w, 4), u8(n, h, w, 3)], *FRAMES)
def alpha_blend(ops: Ops, overlay: Array, image: Array) -> Results:
    top = ops.cast(overlay, "int32")
    alpha = top[:, :, :, 3:]
    return ops.cast((top[:, :, :, :3] * alpha + ops.cast(image, "int32") * (255 - alpha) + 127) // 255, "uint8")


@wide(lambda n, h, w: [u8(n, h, w, 3), u8(256)], *FRAMES)
def tone_curve(ops: Ops, image: Array, curve: Array) -> Results:
    return ops.take(curve, ops.cast(image, "int32"))


@wide(lambda n: [u8(n)], (16 * 1080 * 1920,), (1080 * 1920,), (5000,))
def histogram_u8(ops: Ops, image: Array) -> Results:
    return ops.counts(ops.cast(image, "int32"), 256)


@wide(lambda n, h, w: [u8(n, h, w)], *FRAMES)
def integral_image(ops: Ops, image: Array) -> Results:
    return ops.cumsum(ops.cumsum(ops.cast(image, "int32"), 2), 1)


@wide(lambda h, w: [("bits", (h, w))], (10000, 10000), (3000, 3000), (60, 80))
def game_of_life(ops: Ops, cells: Array) -> Results:
    rows = cells + ops.roll(cells, 1, 0) + ops.roll(cells, -1, 0)
    block = rows + ops.roll(rows, 1, 1) + ops.roll(rows, -1, 1)
    return ops.cast((block == 3) | ((block == 4) & (cells == 1)), "uint8")
