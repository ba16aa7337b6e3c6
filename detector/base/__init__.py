"""What every layer shares: errors, specs, records, progress and compilation."""
