"""The ops again in dense torch, straight from their definitions. Also the benchmarks' peer."""

import torch


def _centres(polygons, size):
    y, x = torch.meshgrid(*(torch.arange(side).to(polygons) + 0.5 for side in size), indexing='ij')
    return x[None, :, :, None], y[None, :, :, None]


def _edges(polygons):
    return (*polygons[:, None, None].unbind(-1), *polygons.roll(-1, 1)[:, None, None].unbind(-1))


def _sign_and_square(polygons, size):
    (x, y), (ax, ay, bx, by) = _centres(polygons, size), _edges(polygons)
    ex, ey = bx - ax, by - ay
    along = (((x - ax) * ex + (y - ay) * ey) / (ex**2 + ey**2).clamp(min=1e-30)).clamp(0, 1)
    square = ((x - ax - along * ex) ** 2 + (y - ay - along * ey) ** 2).min(-1).values
    crosses = ((ay > y) != (by > y)) & (x < ax + (y - ay) / ey * ex)
    return crosses.sum(-1) % 2 * 2 - 1, square


def signed_distance(polygons, size):
    sign, square = _sign_and_square(polygons, size)
    return sign * square.sqrt()


def soft_rasterize(polygons, size, tau=0.1, squared=True):
    sign, square = _sign_and_square(polygons, size)
    return torch.sigmoid(sign * (square if squared else square.sqrt()) / tau)


def polygon_coverage(polygons, size):
    (x, y), (ax, ay, bx, by) = _centres(polygons, size), _edges(polygons)
    y0, y1 = ay.clamp(y - 0.5, y + 0.5), by.clamp(y - 0.5, y + 0.5)
    run = (bx - ax) / torch.where(ay == by, 1, by - ay)
    x0, x1 = ax + (y0 - ay) * run - x + 0.5, ax + (y1 - ay) * run - x + 0.5

    def integral_of_clamp(u):
        return u.clamp(0, 1) ** 2 / 2 + (u - 1).clamp(min=0)

    upright = (x1 - x0).abs() < 1e-9
    slanted = (integral_of_clamp(x1) - integral_of_clamp(x0)) / torch.where(upright, 1, x1 - x0)
    area = ((y1 - y0) * torch.where(upright, x0.clamp(0, 1), slanted)).sum(-1).abs()
    area = torch.where(area < 1.0001, area, 1)
    return area - (area - 1).clamp(min=0).detach()  # a full pixel keeps its gradient through rounding
