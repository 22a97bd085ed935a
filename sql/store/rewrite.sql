-- Copies the warehouse into a new file, without the deleted rows that free blocks retain.
attach $old as old_warehouse (read_only);
attach $new as new_warehouse;
copy from database old_warehouse to new_warehouse;
checkpoint new_warehouse;
