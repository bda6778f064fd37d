from django.urls import include, path

from lms_fer.early_warning import views
from lms_fer.early_warning.api import views as api_views

page_patterns = [
    path("", views.RiskReportPageView.as_view(), name="early-warning"),
    path("part/", views.show_risk_report_fragment, name="early-warning-part"),
    path("import/", views.confirm_import, name="import-gradebook"),
    path("delete/", views.delete_gradebook, name="delete-gradebook"),
]
api_patterns = [
    path("early-warning/", api_views.RiskReportView.as_view(), name="api-early-warning"),
    path(
        "learners/<int:learner_id>/early-warning/",
        api_views.EntryDetailView.as_view(),
        name="api-learner-early-warning",
    ),
]

urlpatterns = [
    path("courses/<int:course_id>/early-warning/", include(page_patterns)),
    path("api/v1/courses/<int:course_id>/", include(api_patterns)),
]
