from django import template

from lms_fer.privacy.services import consent_history

register = template.Library()
register.filter("agreed_notice", consent_history.find_agreed_notice)
