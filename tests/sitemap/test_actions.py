"""A crawl changes nothing."""

import pytest

from tests.audit.pages import page
from tests.support.server import redirect, status
from webweft.crawlers.parsing.actions import SIGNS_OUT, action_of

COOKIE = {"WEBWEFT_HEADERS": "Cookie: session=1"}


def judge(link, signed_in):
    path, _, text = link.partition(" ")
    return action_of(f"http://a.test{path}", text, signed_in=signed_in)


@pytest.mark.parametrize(
    "link",
    [
        *(
            "/logout",
            "/logout/",
            "/logout.php",
            "/de/account/log-off",
            "/users/sign_out",
            "/abmelden",
        ),
        *(
            "/logout/9f8a7c61d2e04b55a3",
            "/app/logout?next=/",
            "/bye Sign out",
        ),
        *("/wiki/Special:UserLogout", "/w/index.php?title=Special:UserLogout&returnto=X"),
        *("/doku.php?id=a&do=logout", "/wp-login.php?action=logout", "/ucp.php?mode=logout&sid=1"),
        *("/index.php?route=account/logout", "/?task=user.logout", "/?logout", "/?q=user/logout"),
        *("/my-account/customer-logout/", "/Account/LogOff", "/index.php?page=logout"),
        *("/p/7?add-to-cart=7", "/cart/add/7", "/cart/add?id=7", "/cart?add=7", "/cart/clear"),
        *("/basket/add/blue-hat", "/add-to-cart/blue-hat", "/products/hat/add_to_wishlist"),
        *("/cart.php?action=add&id=7", "/c?id=7 Add to basket", "/?remove_item=9a&_wpnonce=1"),
        *("/index.php?route=checkout/cart/add", "/checkout/cart/add/uenc/aHR0/product/7/"),
        *("/posts/7/delete", "/delete/7", "/delete.php?id=7", "/blog/7/remove", "/?delete=7"),
        *("/posts/hello/delete Delete", "/account/delete", "/delete-account", "/delete_post?id=1"),
        *("/w?title=X&action=delete", "/w?title=X&action=watch", "/w?title=X&action=purge"),
        *("/vote?id=7&how=up", "/q/7/upvote", "/q/7/vote/up", "/poll?vote=yes", "/posts/7/like"),
        *("/t/7/subscribe", "/subscribe?list=news", "/unsubscribe", "/unsubscribe/tok3n"),
        *("/viewtopic.php?t=7&watch=topic", "/index.php?mark=forums&hash=1", "/x?sesskey=a1"),
        *("/support/tickets/7/delete", "/admin/faq/7/delete", "/guides/7/upvote", "/deleteTask/7"),
        *("/blog/my-post/delete Delete", "/app/logout Log out", "/comment_delete.php?id=7"),
        *("/?action=delete_row&id=7", "/?action=deletemsg;msg=4", "/?action=logout;abc=def"),
        *("/wishlist/index/add/product/7/", "/catalog/product_compare/add/product/7/"),
        *("/flag/flag/bookmark/7?token=a", "/product/7/buy Add to cart", "/?wc-ajax=add_to_cart"),
        "/doku.php?id=a&do=edit",
    ],
)
def test_an_action(link):
    assert judge(link, signed_in=False)
    assert judge(link, signed_in=True)


@pytest.mark.parametrize(
    "link",
    [
        *(
            "/docs/logout",
            "/docs/logout Sign out",
            "/help/account/sign-out Sign out",
            "/wiki/Logout",
        ),
        *("/16/sql/delete/ DELETE", "/mysql-8/delete/ DELETE", "/docs/lock/ Lock topic"),
        *("/blog/how-to-log-out", "/features/logout How signing out works", "/logout/guide/intro"),
        *(
            "/auth-api/logout.html",
            "/sql-delete.html DELETE",
            "/sql/delete/ DELETE",
            "/wiki/Vote Vote",
        ),
        *("/docs/cli/delete delete", "/2024/05/vote Vote", "/index.php?title=Delete Delete"),
        *("/doku.php?id=logout", "/docs/3/delete Delete", "/tags/like", "/search?q=delete"),
        *("/watch?v=7", "/cart", "/cart Cart", "/subscribe Subscribe", "/login", "/vote Vote"),
        *("/p/hat Add to cart", "/docs/cart/add", "/w?title=X&action=edit", "/list?star=5"),
        *("/wp-admin/admin-ajax.php?action=more", "/wp-admin/css/login.css", "/docs/wp-admin/faq"),
        "/tag/wp-admin/",
        *("/compare?ids=1,2", "/news/vote/2024", "/news/7/follow-up", "/del/about"),
        *("/Web/JavaScript/Operators/delete delete", "/api/users/delete DELETE", "/en/subscribe"),
        *("/en/vote How to vote", "/features/add-to-cart", "/define?word=logout"),
        *(
            "/product/7 Add to cart",
            "/blog/7/remove-a-stain",
            "/removed/7",
            "/icons/16/delete.png?v=2",
        ),
    ],
)
def test_a_page(link):
    assert not judge(link, signed_in=False)
    assert not judge(link, signed_in=True)


@pytest.mark.parametrize(
    "link",
    [
        "/logout.html Log out",
        "/shop/logout/ Logout",
        "/forum/logout Exit",
        "/support/logout Log out",
        *("/posts/hello/delete/ Delete", "/wiki/7/page/delete"),
        *("/topic/hats-7/27/post/delete/", "/moderation/topic/hats-7/delete/ Delete topic"),
        *("/topic/hats-7/lock/ Lock topic", "/tracking/mark/forums/ Mark forums read"),
        *("/wp-admin/", "/blog/wp-admin/post-new.php", "/wp-admin/post.php?action=edit&post=7"),
    ],
)
def test_what_may_be_either_is_left_alone_where_there_is_a_session_to_lose(link):
    assert judge(link, signed_in=True)
    assert not judge(link, signed_in=False)


def test_a_token_does_not_hide_that_a_link_signs_out():
    assert judge("/wp-login.php?_wpnonce=1&action=logout", signed_in=True) == SIGNS_OUT


def test_a_members_site_is_mapped_and_left_as_it_was(cli, serve):
    acted = []

    def act(request):
        acted.append(request.path)
        return redirect("/")

    body = (
        "<a href=/logout>Sign out</a><a href=/app/end><img alt='Log out'></a>"
        "<a href=/app/bye>Bye</a>"
        "<a href=/app/posts/7 data-method=delete>x</a><a href=/app/posts/8 data-turbo-method=post>"
        "</a><a href=/app/posts/9 data-method=get>9</a><img src=/vote?id=7><img src=/pixel>"
    )
    paths = [f"/app/{name}" for name in ("", "a", "b", "docs/logout", "posts/9")]
    site = serve({path: page(path, *paths, body=body) for path in paths})
    site.pages["/app/b"] = page("b", "/app/posts/7")
    site.pages |= dict.fromkeys(["/logout", "/app/end", "/app/logout?x=1", "/vote?id=7"], act)
    site.pages |= {"/app/posts/8": act, "/app/posts/7": page("7"), "*": status(404)}
    site.pages |= {"/app/bye": redirect("/app/logout?x=1"), "/pixel": redirect("/logout")}
    result = cli.map(site, domain=f"{site.url}/app/", env=COOKIE, fail_on="error")
    assert not acted
    assert result.outcomes == {
        **dict.fromkeys([*paths, "/app/posts/7"], "page"),
        **dict.fromkeys(["/app/end", "/app/logout?x=1", "/app/posts/8"], "skipped"),
        "/app/bye": "redirect",
    }
    assert result.rows["/app/end"]["detail"] == "action: it would sign out"

    cli.map(site, domain=f"{site.url}/app/", env=COOKIE, max_pages=1)
    cli.map(site, domain=f"{site.url}/app/", env=COOKIE, resume="true")
    assert not acted
