"""All that imports torch. Nothing loads this package before the user's code has imported torch."""
