from tests.postgres.fixtures import cluster, journal, pooled_url, proxy, schema, url  # noqa: F401
