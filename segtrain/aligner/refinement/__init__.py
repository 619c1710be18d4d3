"""The steps that move the decoded edges to where a phonetician, or this user, would put them."""
