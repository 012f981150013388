"""The built-in templates, and the headers behind `#include <workbench/…>`."""
