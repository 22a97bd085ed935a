-- Stores the candidates of one scope.
insert into candidate_cache select scope_key, input_hash, $entry from scope_hashes where scope_key = $scope_key;
