"""Accessibility checks for a Playwright page."""

from axe_playwright_python.sync_playwright import Axe


def find_accessibility_errors(page):
    """Return the serious and critical axe-core violations and horizontal overflow of `page`."""
    errors = [
        f"{violation['id']}: {violation['nodes'][0]['html']}"
        for violation in Axe().run(page).response["violations"]
        if violation["impact"] in ("serious", "critical")
    ]
    content_width = page.evaluate("document.documentElement.scrollWidth")
    viewport_width = page.viewport_size["width"]
    if content_width > viewport_width:
        errors.append(f"the content is {content_width} px wide; the viewport is {viewport_width}")
    return errors
