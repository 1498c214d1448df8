"""From word ids to counts: partitions -> shards -> seams -> columns."""
