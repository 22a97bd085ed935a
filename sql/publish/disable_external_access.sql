-- Blocks file and network access for the rest of the connection.
set enable_external_access = false;
set lock_configuration = true;
