from django.contrib.auth.views import PasswordChangeView
from django.urls import URLPattern, URLResolver, include, path

from lms_fer.courses.api import views as api_views
from lms_fer.courses.views import account, courses, members, rosters, sign_in
from lms_fer.courses.views.sign_in import passwords_required

ARCHIVE_KWARGS = {"is_archived": True}
RESTORE_KWARGS = {"is_archived": False}

account_urlpatterns: list[URLPattern | URLResolver] = [
    path("", account.edit_preferences, name="account"),
    path("login/", sign_in.SignInView.as_view(), name="login"),
    path("logout/", sign_in.SignOutView.as_view(), name="logout"),
    path("oidc/", sign_in.start_oidc_sign_in, name="oidc-start"),
    path("oidc/callback/", sign_in.complete_oidc_sign_in, name="oidc-callback"),
    path(
        "password_change/", passwords_required(PasswordChangeView.as_view()), name="password_change"
    ),
    path(
        "password_reset/",
        passwords_required(account.RequestPasswordLinkView.as_view()),
        name="password_reset",
    ),
    path(
        "reset/<uidb64>/<token>/",
        passwords_required(account.SetPasswordView.as_view()),
        name="password_reset_confirm",
    ),
    path("", include("django.contrib.auth.urls")),
    path("pair/", account.show_pairing, name="pair"),
    path("pair/confirm/", account.confirm_pairing, name="confirm-pairing"),
    path("tokens/", account.create_token, name="create-token"),
    path("tokens/<int:token_id>/revoke/", account.revoke_token, name="revoke-token"),
    path(
        "invitation/<uidb64>/<token>/",
        passwords_required(account.AcceptInvitationView.as_view()),
        name="invitation",
    ),
]

course_urlpatterns = [
    path("manage/", courses.edit_course, name="manage"),
    path("archive/", courses.set_course_archived, ARCHIVE_KWARGS, name="archive-course"),
    path("restore/", courses.set_course_archived, RESTORE_KWARGS, name="restore-course"),
    path("totals-only/enable/", courses.enable_totals_only, name="enable-totals-only"),
    path("totals-only/disable/", courses.disable_totals_only, name="disable-totals-only"),
    path("activities/new/", courses.create_activity, name="create-activity"),
    path("people/", members.list_members, name="course-people"),
    path("people/<int:enrolment_id>/", members.set_member_role, name="change-member"),
    path("people/<int:enrolment_id>/remove/", members.remove_member, name="remove-member"),
    path("people/<int:enrolment_id>/invite/", members.resend_invitation, name="resend-invitation"),
    path("roster/", rosters.import_roster, name="import-roster"),
]

activity_urlpatterns = [
    path("manage/", courses.rename_activity, name="manage-activity"),
    path("archive/", courses.set_activity_archived, ARCHIVE_KWARGS, name="archive-activity"),
    path("restore/", courses.set_activity_archived, RESTORE_KWARGS, name="restore-activity"),
]

api_urlpatterns = [
    path("courses/", api_views.CoursesView.as_view(), name="api-courses"),
    path("courses/<int:course_id>/", api_views.CourseView.as_view(), name="api-course"),
    path(
        "courses/<int:course_id>/activities/",
        api_views.ActivitiesView.as_view(),
        name="api-activities",
    ),
    path("courses/<int:course_id>/roster/", api_views.RosterView.as_view(), name="api-roster"),
    path("pairings/", api_views.PairingsView.as_view(), name="api-pairings"),
    path("pairings/claim/", api_views.PairingClaimView.as_view(), name="api-claim"),
    path("me/token/", api_views.CurrentTokenView.as_view(), name="api-own-token"),
    path("policy/", api_views.PolicyView.as_view(), name="api-site-policy"),
    path(
        "courses/<int:course_id>/policy/", api_views.PolicyView.as_view(), name="api-course-policy"
    ),
    path(
        "activities/<int:activity_id>/policy/",
        api_views.PolicyView.as_view(),
        name="api-activity-policy",
    ),
]

urlpatterns = [
    path("", courses.list_courses, name="home"),
    path("account/", include(account_urlpatterns)),
    path("courses/new/", courses.create_course, name="create-course"),
    path("courses/<int:course_id>/", include(course_urlpatterns)),
    path("activities/<int:activity_id>/", include(activity_urlpatterns)),
    path("api/v1/", include(api_urlpatterns)),
]
