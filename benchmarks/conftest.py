from tests.conftest import _private_offline_cache, real_data  # noqa: F401
