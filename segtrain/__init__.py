"""segtrain"""
