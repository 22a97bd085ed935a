-- SQLite. One row per OpenCode session: its row id, and the document that `opencode export` writes for it.
-- Stored JSON is concatenated, not parsed, so a malformed row invalidates only its own session.
select
    session.rowid,
    '{"info":' || json_object(
        'id', id, 'projectID', project_id, 'parentID', parent_id, 'directory', directory, 'version', version,
        'time', json_object('created', time_created)
    ) || ',"messages":[' || coalesce((
        select group_concat(document)
        from (
            select '{"info":' || message.data || ',"parts":[' || coalesce((
                select group_concat(data) from (select data from part where message_id = message.id order by id)
            ), '') || ']}' as document
            from message
            where session_id = session.id
            order by time_created, id
        )
    ), '') || ']}'
from session
order by session.rowid;
