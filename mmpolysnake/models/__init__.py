"""Networks and losses, registered in MMDetection and MMSegmentation."""
