import pytest

from crawlfleet.web.unsafe_links import is_unsafe

ACTS = """
/logout /logout/ /Account/LogOff /users/sign_out /signout.php /auth/log-out.html /user/logout/all
/wp-login.php?action=logout /index.php?title=Special:UserLogout /ucp.php?mode=logout /?logout=1
/index.php?page=logout /doku.php?id=start&do=edit /index.php?title=A&action=purge /abmelden
/posts/7/delete /posts/delete/7 /admin/auth/user/3/delete/ /delete_user.php?id=3 /item/7/watch
/account/delete/confirm /list?delete=3 /?add-to-cart=12 /unsubscribe?id=1 /x?sesskey=abc
/post.php?post=1&action=trash /x?csrf_token=1 /cart/remove-item/4 /w?do=draftdel&sectok=1 /vote?id=1
/delete-account /account/close /cart/add?id=3 /deleteUser/7 /settings/reset-token
/posts/hello/delete
"""
SHOWS = """
/ /login /about /blog/how-to-delete-a-file /docs/sql-delete.html /search?q=delete /search?q=logout
/wiki/Edit_distance /editorial /news/2024/03/power-outage /watch?v=abc /users/mark /catalog/outdoor
/doku.php?id=start&do=revisions /index.php?title=A&action=history /blog/why-we-changed-our-logout
/docs/api/delete.html /list?sort=name&page=2 /topics/remove-stains /products?mode=dark /wiki/Delete
/doku.php?id=howto:delete /files/blog-outline /blog/2024/03/cancel-culture /tags/vote /wiki/Reset
"""


@pytest.mark.parametrize("path", ACTS.split())
def test_a_url_that_gives_a_command_is_unsafe(path):
    assert is_unsafe("http://a.test" + path)


@pytest.mark.parametrize("path", SHOWS.split())
def test_a_url_that_names_a_topic_is_not(path):
    assert not is_unsafe("http://a.test" + path)


def test_a_links_text_can_show_that_it_signs_out_or_deletes():
    texts = [
        "Log out",
        "Sign Out (me)",
        "Abmelden",
        "Delete",
        "How to log out",
        "Outlook",
        "Delete keys in Redis",
    ]
    assert [is_unsafe("http://a.test/x?id=1", text) for text in texts] == [True] * 4 + [False] * 3
