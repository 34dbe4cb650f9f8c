"""Pictures of polygons."""
