import pytest

from lms_fer.courses.models import OidcProvider
from lms_fer.courses.services.oidc.client import OidcError, Profile

EMAIL = "kim@school.example"


def parse_profile(id_claims, userinfo=None, groups_claim="groups"):
    provider = OidcProvider(groups_claim=groups_claim)
    return Profile.from_claims(provider, {"sub": "1", **id_claims}, userinfo or {})


@pytest.mark.parametrize(
    ("id_claims", "userinfo", "expected"),
    [
        ({"email": EMAIL, "email_verified": "true"}, {}, True),
        ({"email": EMAIL, "xms_edov": True}, {"email": EMAIL}, True),
        ({"email": EMAIL}, {"email": EMAIL, "email_verified": True}, True),
        ({"email": EMAIL}, {}, False),
        ({"email": EMAIL, "email_verified": "false"}, {}, False),
        ({"email": EMAIL}, {"email": "other@school.example", "email_verified": True}, False),
        ({"email": "\N{KELVIN SIGN}im@school.example", "email_verified": True}, {}, False),
        ({"email": [EMAIL], "email_verified": True}, {}, False),
    ],
)
def test_email_is_verified_only_by_its_own_flag(id_claims, userinfo, expected):
    assert parse_profile(id_claims, userinfo).is_email_verified is expected


@pytest.mark.parametrize(
    ("claim_name", "claims", "expected"),
    [
        ("groups", {"groups": "Science deans"}, ["Science deans"]),
        ("groups", {"groups": [7, {"id": 8}]}, ["7"]),
        ("realm_access.roles", {"realm_access": {"roles": ["it"]}}, ["it"]),
        ("https://school.example/groups", {"https://school.example/groups": ["it"]}, ["it"]),
        ("realm_access.roles", {"realm_access": "it"}, None),
    ],
)
def test_groups_claim_may_be_a_string_or_nested(claim_name, claims, expected):
    assert parse_profile(claims, groups_claim=claim_name).groups == expected


@pytest.mark.parametrize("subject", ["", "a\0", "a" * 256, None])
def test_invalid_subject_is_rejected(subject):
    with pytest.raises(OidcError):
        parse_profile({"sub": subject})
