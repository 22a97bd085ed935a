-- Records an applied migration.
insert into applied_migrations values ($version);
