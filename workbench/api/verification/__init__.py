"""`verify`: stored winners checked again, against their own source or against a file."""
