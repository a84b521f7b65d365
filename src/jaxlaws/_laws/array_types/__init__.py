"""Laws for any Quax array type. Quax is imported only when one of them runs."""
