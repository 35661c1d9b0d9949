"""Signing in to Kaggle with the credentials that its own client would use."""

from base64 import b64encode

from edcp.errors import InputError


def kaggle_authorization() -> str:
    """The value of the Authorization header."""
    from kagglehub.config import get_kaggle_credentials

    try:
        credentials = get_kaggle_credentials()
    except ValueError as error:
        raise InputError(str(error)) from None
    if credentials is None:
        raise InputError(
            "Kaggle refused this download without an account. Make a token at https://www.kaggle.com/settings, and set "
            "KAGGLE_API_TOKEN (or KAGGLE_USERNAME and KAGGLE_KEY), or put kaggle.json in ~/.kaggle. "
            "If you have the set already, name its folder or archive as the source's `path`."
        )
    if credentials.api_key:
        return f"Bearer {credentials.api_key}"
    return f"Basic {b64encode(f'{credentials.username}:{credentials.key}'.encode()).decode()}"
