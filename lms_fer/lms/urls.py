from django.urls import path
from django.views.generic import TemplateView

from lms_fer.lms.api.views import SummaryView
from lms_fer.lms.views import embed, lti, sign_ins

urlpatterns = [
    path("lti/login/", lti.initiate_login, name="lti-login"),
    path("lti/launch/", lti.handle_launch, name="lti-launch"),
    path("lti/jwks/", lti.serve_key_set, name="lti-keys"),
    path("lti/canvas.json", lti.serve_canvas_configuration, name="lti-canvas"),
    path("lti/choose/", lti.submit_deep_link, name="lti-chosen"),
    path("lti/register/<str:link>/", lti.register_platform, name="lti-register"),
    path("lti/no-role/", TemplateView.as_view(template_name="lms/no_role.html"), name="no-role"),
    path("embed/window/", embed.show_embed_window, name="embed-window"),
    path("embed/enter/", embed.sign_in_with_embed_token, name="embed-enter"),
    path("embed/identify/", sign_ins.identify_browser, name="embed-identify"),
    path("embed/sign-in/", sign_ins.get_sign_in_status, name="embed-sign-in"),
    path("embed/sign-out/", sign_ins.sign_out, name="embed-sign-out"),
    path("embed/signed-out/", sign_ins.show_signed_out, name="embed-signed-out"),
    path("embed/events/", embed.receive_event, name="embed-events"),
    path("activities/<int:activity_id>/window/", embed.show_capture_window, name="window"),
    path("activities/<int:activity_id>/ticket/", sign_ins.issue_login_ticket, name="ticket"),
    path("go-on/", sign_ins.redeem_login_ticket, name="go-on"),
    path("api/v1/lms/summary/", SummaryView.as_view(), name="api-lms-summary"),
]
