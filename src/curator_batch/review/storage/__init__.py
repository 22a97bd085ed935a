"""The review database: connection, schema, migrations, audit trail and search index."""
