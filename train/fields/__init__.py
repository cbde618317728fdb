"""The task of reading fields from documents: its data, augmentation, metrics and export."""
