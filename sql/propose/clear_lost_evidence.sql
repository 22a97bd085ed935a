-- The proposals that lost evidence have been checked against their threshold.
delete from shaken_proposals;
