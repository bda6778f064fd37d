"""The tabs of a course's staff pages and of the admin console."""

import dataclasses
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from django import template
from django.urls import reverse
from django.utils.translation import gettext as _

from lms_fer.courses.models import Course, Site

register = template.Library()


@dataclasses.dataclass(frozen=True)
class Subtab:
    label: str
    url_name: str
    url_name_patterns: Sequence[str] = ()  # globs of other routes on which it is current

    def matches_route(self, url_name: str) -> bool:
        patterns = (self.url_name, *self.url_name_patterns)
        return any(fnmatchcase(url_name, pattern) for pattern in patterns)


type Tabs = dict[str, list[Subtab]]  # by label; a tab links to its first subtab


def get_course_tabs(course: Course, site: Site) -> Tabs:
    research_subtab = Subtab(_("Research data"), "research-export", ["research-notice"])
    return {
        _("Overview"): [Subtab("", "report")],
        _("Activities"): [
            Subtab(_("All activities"), "activities", ["lesson"]),
            Subtab(_("Trends"), "trends"),
            Subtab(_("Questions"), "questions", ["answers", "edit-question"]),
        ],
        _("Learners"): [
            Subtab(_("All learners"), "learners"),
            *([Subtab(_("Alerts"), "alerts")] if site.is_expression_mode else []),
            Subtab(_("Early warning"), "early-warning"),
        ],
        _("Live"): [Subtab("", "live")],
        _("Settings"): [
            Subtab(_("Course"), "manage"),
            Subtab(_("People"), "course-people", ["import-roster"]),
            *([] if course.totals_only else [research_subtab]),
        ],
    }


def get_console_tabs() -> Tabs:
    return {
        _("Site"): [
            Subtab(_("General"), "console"),
            Subtab(_("Capture interval"), "intervals"),
            Subtab(_("Consent notice"), "notice"),
        ],
        _("Courses"): [
            Subtab(_("All courses"), "all-courses"),
            Subtab(_("Departments"), "departments", ["*-department*"]),
        ],
        _("Users"): [
            Subtab(_("All users"), "people"),
            Subtab(_("Sign-in"), "oidc-settings", ["oidc-*"]),
        ],
        _("LMS"): [
            Subtab(_("Connections"), "platforms", ["*platform*"]),
            Subtab(_("Video sites"), "video-origins"),
        ],
        _("Monitoring"): [
            Subtab(_("Queue"), "queue"),
            Subtab(_("Email"), "mail"),
            Subtab(_("Audit log"), "audit"),
        ],
    }


def build_links(
    context: template.Context, tabs: Tabs, build_url: Callable[[str], str]
) -> dict[str, Any]:
    """Return the (label, URL, is current) of `tabs`, and of the current tab's subtabs.

    The current route is the context's `tab_url_name`, or else the request's.
    """
    url_name = context.get("tab_url_name") or context["request"].resolver_match.url_name
    tab_links, subtab_links = [], []
    for label, subtabs in tabs.items():
        is_current = any(subtab.matches_route(url_name) for subtab in subtabs)
        tab_links.append((label, build_url(subtabs[0].url_name), is_current))
        if is_current and len(subtabs) > 1:
            subtab_links = [
                (subtab.label, build_url(subtab.url_name), subtab.matches_route(url_name))
                for subtab in subtabs
            ]
    return {"tab_links": tab_links, "subtab_links": subtab_links}


@register.inclusion_tag("_tabs.html", takes_context=True)
def render_course_tabs(context: template.Context) -> dict[str, Any]:
    """Render the tabs of the context's `course`. Links keep the query's valid dates."""
    parameters = context["request"].GET
    valid_names = context["filter_form"].cleaned_data if "filter_form" in context else ()
    query = {
        name: parameters[name]
        for name in ("since", "until")
        if name in parameters and name in valid_names
    }

    def build_url(url_name: str) -> str:
        return reverse(url_name, args=[context["course"].pk], query=query)

    tabs = get_course_tabs(context["course"], context["current_site"])
    return {"label": _("Course"), **build_links(context, tabs, build_url)}


@register.inclusion_tag("_tabs.html", takes_context=True)
def render_console_tabs(context: template.Context) -> dict[str, Any]:
    return {"label": _("Admin"), **build_links(context, get_console_tabs(), reverse)}
