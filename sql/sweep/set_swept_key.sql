-- Records the hash of the inputs of the published sweep.
update progress set swept_key = $key;
