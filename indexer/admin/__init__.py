"""Operations on a whole index: status, verification, rejects, backup, restore and rebuild."""
