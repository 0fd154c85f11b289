"""Why a pair got its score, for any blend of members."""
