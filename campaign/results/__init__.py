"""What a campaign has found and where it stands, as every output gives it."""
