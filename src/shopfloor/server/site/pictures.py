"""Product pictures: a redirect to the product's own, or a generated placeholder."""

from __future__ import annotations

import re

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from shopfloor.core.markup import placeholder_path
from shopfloor.data.pack import Pack
from shopfloor.server.messages import RefusalError

_NAME = re.compile(r"([0-9]{1,9})-([A-Z0-9]{0,2})\.svg")
_CACHING = {"cache-control": "max-age=3600"}
_SHAPES = (
    '<path d="M62 78h76l8 82H54z"/><path d="M82 84V64a18 18 0 0 1 36 0v20" fill="none" stroke-width="6"/>',
    '<rect x="52" y="78" width="96" height="80" rx="5"/><rect x="44" y="52" width="112" height="20" rx="5"/>',
    '<rect x="60" y="72" width="80" height="90" rx="20"/><rect x="76" y="42" width="48" height="23" rx="5"/>',
    '<path d="M100 40l44 40v80H56V80z" stroke-width="8"/><circle cx="100" cy="72" r="7" fill="#fff"/>',
)


def picture_routes(pack: Pack | None) -> list[Route]:
    """The routes of a product's picture and of a placeholder."""

    async def picture(request: Request) -> Response:
        asin = request.path_params["asin"]
        if pack is None or asin not in pack:
            raise RefusalError(404, "There is no such product. Use an id that a search gives.")
        product = pack.product(asin)
        is_usable = product.image.startswith(("http://", "https://")) and product.image.isprintable()
        return RedirectResponse(product.image if is_usable else placeholder_path(product.title), 302, _CACHING)

    return [Route("/app/picture/{asin:path}", picture), Route("/app/placeholder/{name}", _placeholder)]


async def _placeholder(request: Request) -> Response:
    found = _NAME.fullmatch(request.path_params["name"])
    if not found:
        raise RefusalError(404, "There is no such picture.")
    shape, hue = divmod(int(found[1]), 360)
    ink = f"hsl({hue},38%,46%)"
    drawing = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 200 200">'
        f'<rect width="200" height="200" fill="hsl({hue},48%,93%)"/>'
        f'<ellipse cx="100" cy="164" rx="60" ry="7" fill="hsl({hue},34%,83%)"/>'
        f'<g fill="{ink}" stroke="{ink}" stroke-linejoin="round">{_SHAPES[shape % len(_SHAPES)]}</g>'
        '<text x="100" y="130" text-anchor="middle" font-family="sans-serif" font-size="28" font-weight="700" '
        f'fill="#fff">{found[2]}</text></svg>'
    )
    return Response(drawing, headers=_CACHING, media_type="image/svg+xml")
