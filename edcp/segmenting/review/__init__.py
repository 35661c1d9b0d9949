"""review.html: one page on which to look through a folder's masks, and accept or reject each."""
