"""Amazon MSK's IAM login: OAUTHBEARER, with a token from AWS's own signer."""

from typing import Any

from casewatch.errors import CasewatchError, InputError


def aws_login(region: str) -> dict[str, Any]:
    """A client's properties. The credentials are those that any AWS library would find."""
    try:
        from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token
    except ImportError:
        raise InputError("kafka.aws_region needs AWS's signer: install casewatch with its extra `msk`") from None

    def token(_: str | None) -> tuple[str, float]:
        signed, expiry_ms = generate_auth_token(region)
        return signed, expiry_ms / 1000

    try:
        token(None)  # a client would hide the cause behind a timeout
    except Exception as error:
        raise CasewatchError(f"cannot sign in to MSK with the AWS credentials at hand: {error}") from None
    return {"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER", "oauth_cb": token}
