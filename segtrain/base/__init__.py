"""Internal: records, errors, limits and the conversions between samples, frames and seconds."""
