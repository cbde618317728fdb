"""Where labelled documents come from: a user's own folder, or SROIE."""
