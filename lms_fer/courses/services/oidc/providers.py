"""The provider's stored settings, and the switch for password sign-in."""

import secrets

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.db import transaction

from lms_fer.courses.models import GroupMapping, OidcIdentity, OidcProvider, Person
from lms_fer.courses.services import audit
from lms_fer.revocations.models import RevocationKind
from lms_fer.revocations.services import log as revocation_log

AUDITED_FIELDS = ("name", "issuer", "client_id", "groups_claim", "extra_scopes")


def get_provider() -> OidcProvider | None:
    return OidcProvider.objects.first()


def are_passwords_allowed() -> bool:
    return not OidcProvider.objects.filter(allows_passwords=False).exists()


def hash_client(provider: OidcProvider) -> str:
    return revocation_log.hash_identity(provider.issuer, provider.client_id)


@transaction.atomic
def save_provider(actor: Person, provider: OidcProvider) -> None:
    stored_provider = OidcProvider.objects.select_for_update().first()
    provider.pk = 1
    if stored_provider is None:
        audit.record_change(actor, audit.Change.PROVIDER_ADDED, subject=provider.issuer)
    else:
        provider.allows_passwords = stored_provider.allows_passwords
        for field_name in AUDITED_FIELDS:
            old, new = getattr(stored_provider, field_name), getattr(provider, field_name)
            if old != new:
                record_setting_change(actor, f"oidc_{field_name}", old, new)
        if provider.client_secret != stored_provider.client_secret:
            audit.record_change(actor, audit.Change.SECRET_REPLACED, subject=provider.issuer)
        if hash_client(provider) != hash_client(stored_provider):
            record_provider_removal(stored_provider)
    provider.save()


def record_setting_change(
    actor: Person | str, setting: str, old: audit.AuditValue, new: audit.AuditValue
) -> None:
    audit.record_change(actor, audit.Change.SETTING_CHANGED, setting=setting, old=old, new=new)


def record_provider_removal(provider: OidcProvider) -> None:
    revocation_log.record_revocation(RevocationKind.PROVIDER_REMOVED, digest=hash_client(provider))


@transaction.atomic
def delete_provider(actor: Person | str, provider: OidcProvider) -> None:
    """Delete `provider` and its group mappings. People keep their roles and identities."""
    audit.record_change(actor, audit.Change.PROVIDER_REMOVED, subject=provider.issuer)
    record_provider_removal(provider)
    GroupMapping.objects.all().delete()
    OidcIdentity.objects.update(groups=[])
    provider.delete()


@transaction.atomic
def set_passwords_allowed(actor: Person | str, is_allowed: bool) -> None:
    """Set `allows_passwords`. Disabling it signs out every account that has a password."""
    if not OidcProvider.objects.filter(allows_passwords=not is_allowed).update(
        allows_passwords=is_allowed
    ):
        return
    record_setting_change(actor, "allows_passwords", not is_allowed, is_allowed)
    revocation_log.record_revocation(RevocationKind.PASSWORDS_SWITCHED, is_allowed=is_allowed)
    if not is_allowed:
        people = Person.objects.filter(link=None)
        people.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX).update(
            credential_salt=secrets.token_hex(16)
        )
