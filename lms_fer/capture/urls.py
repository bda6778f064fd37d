from django.urls import include, path

from lms_fer.capture import views
from lms_fer.capture.api import views as api_views

api_urlpatterns = [
    path("courses/<int:course_id>/consent/", api_views.ConsentView.as_view(), name="api-consent"),
    path("sessions/", api_views.SessionsView.as_view(), name="api-sessions"),
    path(
        "sessions/<uuid:session_id>/snapshots/",
        api_views.SnapshotsView.as_view(),
        name="api-snapshots",
    ),
    path("sessions/<uuid:session_id>/end/", api_views.SessionEndView.as_view(), name="api-end"),
    path(
        "sessions/<uuid:session_id>/self-report/",
        api_views.SelfReportView.as_view(),
        name="api-self-report",
    ),
    path(
        "sessions/<uuid:session_id>/timeline/",
        api_views.TimelineView.as_view(),
        name="api-timeline",
    ),
    path("client/", api_views.ClientConfigView.as_view(), name="api-client"),
    path(
        "graphs/<slug:version>/<slug:graph>.onnx",
        api_views.GraphView.as_view(),
        name="api-graph",
    ),
    path(
        "sessions/<uuid:session_id>/outputs/",
        api_views.OutputsView.as_view(),
        name="api-outputs",
    ),
    path(
        "sessions/<uuid:session_id>/framing/",
        api_views.FramingView.as_view(),
        name="api-framing",
    ),
]

urlpatterns = [
    path("courses/<int:course_id>/", views.show_course, name="course"),
    path("courses/<int:course_id>/consent/", views.update_consent, name="decide"),
    path("activities/<int:activity_id>/", views.show_activity, name="activity"),
    path("api/v1/", include(api_urlpatterns)),
]
