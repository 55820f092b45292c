"""The suggest task: what will this user ask, before they type?"""
