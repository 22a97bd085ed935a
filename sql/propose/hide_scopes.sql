-- Sets the scopes for which `is_hidden_scope` is true.
set variable hidden_scopes = $scope_keys::json::bigint[];
